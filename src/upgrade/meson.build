shared_sources += files(
  'channel.c',
  'request.c',
)
library_sources += files(
  'attempt.c',
  'command.c',
  'spawn.c',
  'successor.c',
  'upgrade.c',
)

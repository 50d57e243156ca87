shared_sources += files(
  'journald.c',
  'signal-name.c',
  'system.c',
  'text.c',
)
library_sources += files(
  'outlet.c',
  'privileges.c',
  'time-span.c',
  'types.c',
)

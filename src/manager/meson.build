shared_sources += files(
  'exec-stop.c',
  'position.c',
  'stop-rules.c',
  'unit-commands.c',
  'unit-rules.c',
  'unit-settings.c',
)
library_sources += files(
  'descriptors.c',
  'notifier.c',
  'notify.c',
  'store-outlook.c',
  'store.c',
)

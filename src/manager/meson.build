shared_sources += files(
  'position.c',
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

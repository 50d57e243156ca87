library_sources += files(
  'core.c',
  'gate.c',
  'keeper.c',
  'lifecycle-hooks.c',
  'lifecycle-requests.c',
  'lifecycle-settings.c',
  'lifecycle.c',
  'runner.c',
  'signals.c',
  'work.c',
)

library_sources += files(
  'clock.c',
  'core.c',
  'keeper.c',
  'process.c',
  'runner.c',
  'signals.c',
  'unit.c',
  'work.c',
)

library_sources += files(
  'clock.c',
  'core.c',
  'keeper.c',
  'process.c',
  'runner.c',
  'signal-arrival.c',
  'signals.c',
  'unit.c',
  'work.c',
)

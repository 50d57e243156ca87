library_sources += files(
  'hook.c',
  'machine-clock.c',
  'machine-steps.c',
  'machine-work.c',
  'machine.c',
  'queue.c',
)

library_sources += files(
  'agenda.c',
  'deadlines.c',
  'hook.c',
  'limits.c',
  'machine.c',
  'phases.c',
  'queue.c',
  'result.c',
  'roster.c',
  'steps.c',
  'timeline.c',
  'works.c',
)

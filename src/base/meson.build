library_sources += files(
  'system.c',
  'text.c',
  'time-span.c',
  'types.c',
)

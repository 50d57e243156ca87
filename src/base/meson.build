library_sources += files(
  'text.c',
  'time-span.c',
  'types.c',
)

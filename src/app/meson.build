library_sources += files(
  'application.c',
  'bus-calls.c',
  'bus-name.c',
  'subprocess.c',
)

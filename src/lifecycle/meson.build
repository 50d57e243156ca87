library_sources += files(
  'lifecycle-hooks.c',
  'lifecycle-internal.c',
  'lifecycle-requests.c',
  'lifecycle-result.c',
  'lifecycle-run.c',
  'lifecycle-upgrades.c',
  'lifecycle.c',
)

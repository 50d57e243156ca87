library_sources += files(
  'address.c',
  'connection.c',
  'drain.c',
  'group.c',
  'handover.c',
  'inheritance.c',
  'listener.c',
  'pump.c',
  'server.c',
  'service.c',
  'store.c',
)

library_sources += files(
  'application.c',
  'bus-backlog.c',
  'bus-calls.c',
  'bus-connection.c',
  'bus-message.c',
  'bus-name.c',
  'bus-release.c',
  'child.c',
  'display.c',
  'process-group.c',
  'relaunch.c',
  'subprocess.c',
)

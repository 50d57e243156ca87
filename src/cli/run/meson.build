run_notification_sources = files('notification.c')
cli_sources += run_notification_sources + files(
  'children.c',
  'command.c',
  'daemon.c',
  'ending.c',
  'inbox.c',
  'journal-stream.c',
  'launch.c',
  'leftovers.c',
  'notices.c',
  'options.c',
  'own-unit.c',
  'process.c',
  'program.c',
  'readiness.c',
  'relay.c',
  'run.c',
  'stop.c',
  'uplink.c',
  'wait.c',
  'warden.c',
  'warn.c',
)

install_man('gracewell-run.1')

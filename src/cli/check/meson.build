cli_sources += files(
  'check.c',
  'history.c',
  'processes.c',
  'report.c',
  'services.c',
  'start-script.c',
  'stop-timeout.c',
  'traits.c',
)
install_man('gracewell-check.1')

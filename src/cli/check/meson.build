cli_sources += files('check.c', 'history.c', 'processes.c', 'report.c', 'services.c', 'traits.c')
install_man('gracewell-check.1')

cli_sources += files('upgrade.c')
install_man('gracewell-upgrade.1')

library_sources += files(
  'log.c',
  'record.c',
  'records.c',
)

install_data('gracewell.catalog', install_dir: get_option('prefix') / 'lib/systemd/catalog')

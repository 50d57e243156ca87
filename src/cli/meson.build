cli_sources = files('main.c')
cli_inc = include_directories('.')
cli_deps = [gracewell_dep, gracewell_shared_dep, gio_unix_dep, systemd_dep, json_dep, threads_dep]

subdir('audit')
subdir('check')
subdir('run')
subdir('upgrade')

gracewell_cli = executable('gracewell', cli_sources,
  c_args: '-DGW_VERSION="@0@"'.format(meson.project_version()),
  dependencies: cli_deps,
  include_directories: cli_inc,
  install: true,
  install_rpath: install_rpath,
)

install_man('gracewell.1')
install_data('completion.bash',
  install_dir: get_option('datadir') / 'bash-completion/completions',
  rename: 'gracewell',
)

list_files = ['sh', '-c', 'cd "$0" && ls $1', meson.current_source_dir()]

executable('puppet', run_command(list_files, 'puppet*.c', check: true).stdout().split(),
  dependencies: [gracewell_dep, gio_unix_dep, systemd_dep, threads_dep],
)

if soup_dep.found()
  executable('server-puppet', 'server-puppet.c', dependencies: [gracewell_soup_dep, gio_unix_dep])
endif

executable('app-puppet', 'app-puppet.c', dependencies: gracewell_dep)
gtk_dep = dependency('gtk4', required: get_option('tests'), include_type: 'system')
if gtk_dep.found()
  executable('gtk-puppet', 'app-puppet.c', c_args: '-DWITH_GTK', dependencies: [gracewell_dep, gtk_dep])
endif

executable('ask-unit', 'ask-unit.c', dependencies: gracewell_shared_dep)

# Every other puppet is one file.
foreach source : run_command(list_files, '*-puppet.c', check: true).stdout().split()
  name = source.split('.')[0]
  if name.startswith('soup') and soup_dep.found()
    executable(name, source, dependencies: [gracewell_soup_dep, gio_unix_dep, systemd_dep])
  elif not name.startswith('soup') and name not in ['app-puppet', 'server-puppet']
    executable(name, source, dependencies: [gracewell_dep, gio_unix_dep, systemd_dep, threads_dep])
  endif
endforeach

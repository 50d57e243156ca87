puppet_deps = [gracewell_dep, gio_unix_dep, systemd_dep, threads_dep]

executable('puppet', 'puppet.c', 'puppet-actions.c', 'puppet-process.c', 'puppet-upgrade.c',
  dependencies: puppet_deps,
)

foreach name : ['app-puppet', 'port-puppet', 'service-puppet', 'session-puppet']
  executable(name, name + '.c', dependencies: puppet_deps)
endforeach

foreach name : soup_dep.found() ? ['server-puppet', 'soup-puppet'] : []
  executable(name, name + '.c', dependencies: [gracewell_soup_dep, puppet_deps])
endforeach

gtk_dep = dependency('gtk4', required: get_option('tests'), include_type: 'system')
if gtk_dep.found()
  executable('gtk-puppet', 'app-puppet.c', c_args: '-DWITH_GTK', dependencies: [gracewell_dep, gtk_dep])
endif

executable('ask-unit', 'ask-unit.c', dependencies: gracewell_shared_dep)

executable('puppet', 'puppet.c', 'puppet-actions.c',
  dependencies: [gracewell_dep, gio_unix_dep, systemd_dep, threads_dep],
)

if soup_dep.found()
  executable('server-puppet', 'server-puppet.c', dependencies: [gracewell_soup_dep, gio_unix_dep])
endif

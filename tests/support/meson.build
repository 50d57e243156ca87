executable('puppet', 'puppet.c', 'puppet-actions.c',
  dependencies: [gracewell_dep, gio_unix_dep, systemd_dep, threads_dep],
)

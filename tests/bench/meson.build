if soup_dep.found()
  executable('peer-soup-server', 'peers/soup-server.c', dependencies: [soup_dep, systemd_dep])
endif

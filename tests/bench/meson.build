if soup_dep.found()
  executable('peer-soup-server', 'peers/soup-server.c', dependencies: [soup_dep, systemd_dep])
  executable('loop-server', 'loop-server.c', dependencies: [gracewell_soup_dep, gio_unix_dep])
endif

executable('calls', 'calls.c', dependencies: gracewell_dep)
executable('service', 'service.c', dependencies: gracewell_dep)

# These search the same folders for their libraries as the service does.
foreach name : ['floor', 'hand-written']
  executable(name, 'peers' / name + '.c',
    dependencies: [gio_unix_dep, systemd_dep],
    build_rpath: meson.project_build_root() / 'src',
  )
endforeach

if vapigen.found()
  executable('service-vala', 'service.vala', kwargs: vala_settings)
  executable('hand-written-vala', 'peers/hand-written.vala',
    c_args: '-w',
    dependencies: [gio_dep, cc.find_library('systemd')],
  )
endif

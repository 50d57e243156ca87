if soup_dep.found()
  executable('peer-soup-server', 'peers/soup-server.c', dependencies: [soup_dep, systemd_dep])
endif

executable('calls', 'calls.c', dependencies: gracewell_dep)
executable('service', 'service.c', dependencies: gracewell_dep)

# These load the same libraries as the service does, and search the same folders for them.
foreach name : ['floor', 'hand-written']
  executable(name, 'peers' / name + '.c',
    dependencies: [gio_unix_dep, systemd_dep],
    override_options: 'b_asneeded=false',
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

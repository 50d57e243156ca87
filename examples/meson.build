# Name: its dependencies.
examples = {
  'application': gracewell_dep,
  'batch': gracewell_dep,
  'bus-service': gracewell_dep,
  'cache': gracewell_dep,
  'counter': gracewell_dep,
  'hello': gracewell_dep,
  'line-server': gracewell_dep,
  'poll': gracewell_dep,
  'sd-event': [gracewell_dep, systemd_dep],
  'slow-stop': gracewell_dep,
}

if soup_dep.found()
  examples += {'http-server': gracewell_soup_dep}
endif

examples_dir = get_option('prefix') / get_option('libexecdir') / 'gracewell'

foreach name, needs : examples
  executable(name, name + '.c',
    dependencies: needs,
    install: true,
    install_dir: examples_dir,
    install_rpath: install_rpath,
  )
endforeach

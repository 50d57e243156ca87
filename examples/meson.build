examples_dir = get_option('prefix') / get_option('libexecdir') / 'gracewell'

foreach source : run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split()
  if source == 'http-server.c' and not soup_dep.found()
    continue
  endif
  executable(source.split('.')[0], source,
    dependencies: source == 'http-server.c' ? gracewell_soup_dep : [gracewell_dep, systemd_dep],
    install: true,
    install_dir: examples_dir,
    install_rpath: install_rpath,
  )
endforeach

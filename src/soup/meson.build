soup_headers = files('gracewell-soup.h')
soup_sources = files(
  'connection.c',
  'framing.c',
  'gracewell-soup.c',
  'idle-loans.c',
  'libsoup-internals.c',
  'listeners.c',
  'loan.c',
  'reader.c',
  'reconnects.c',
  'request.c',
  'transport.c',
  'websocket.c',
)

libgracewell_soup = library('gracewell-soup-' + api_version, soup_sources,
  c_args: '-DG_LOG_DOMAIN="GracewellSoup"',
  dependencies: [gracewell_dep, soup_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'gracewell-soup.map',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'gracewell-soup.map',
  version: '0.0.1',
  install: true,
  install_rpath: install_rpath,
)
install_headers(soup_headers, subdir: header_subdir)

gracewell_soup_dep = declare_dependency(
  link_with: libgracewell_soup,
  include_directories: include_directories('.'),
  dependencies: [gracewell_dep, soup_dep],
)
meson.override_dependency('gracewell-soup-' + api_version, gracewell_soup_dep)

pkgconfig.generate(libgracewell_soup,
  name: 'Gracewell for libsoup',
  description: 'Drain a SoupServer, and restart it without losing a request',
  filebase: 'gracewell-soup-' + api_version,
  subdirs: header_subdir,
  requires: [libgracewell, soup_dep],
)

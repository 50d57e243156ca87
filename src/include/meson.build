public_headers = files(
  'gracewell-application.h',
  'gracewell-bus.h',
  'gracewell-hook.h',
  'gracewell-lifecycle.h',
  'gracewell-loop.h',
  'gracewell-server.h',
  'gracewell-subprocess.h',
  'gracewell-time-span.h',
  'gracewell-types.h',
  'gracewell-work.h',
)
header_subdir = 'gracewell-' + api_version

enum_types = gnome.mkenums_simple('gracewell-enum-types',
  sources: public_headers,
  decorator: 'GRACEWELL_API',
  header_prefix: '#include "gracewell-types.h"',
  install_header: true,
  install_dir: get_option('includedir') / header_subdir,
)

version = meson.project_version().split('.')
public_headers += configure_file(
  input: 'gracewell-version.h.in',
  output: 'gracewell-version.h',
  configuration: {'major': version[0], 'minor': version[1]},
)

install_headers(public_headers, 'gracewell.h', subdir: header_subdir)
public_inc = include_directories('.')

subdir('include')

# Each folder is a layer, and uses only those above it in this list.
library_sources = []
shared_sources = []
subdir('base')
subdir('machine')
subdir('manager')
subdir('report')
subdir('core')
subdir('upgrade')
subdir('lifecycle')
subdir('loop')
subdir('app')
subdir('server')

private_inc = include_directories('.')
library_deps = [gio_dep, gio_unix_dep, systemd_dep, threads_dep]

# How a unit has to name the command: systemd looks for it in few places.
command_in_units = get_option('prefix') / get_option('bindir') / 'gracewell'
if command_in_units in ['/usr/bin/gracewell', '/usr/local/bin/gracewell']
  command_in_units = 'gracewell'
endif

# Helpers with no state, which are compiled into both the library and the command.
gracewell_shared = static_library('gracewell-shared', shared_sources,
  c_args: ['-DG_LOG_DOMAIN="Gracewell"', '-DGW_COMMAND="@0@"'.format(command_in_units)],
  dependencies: library_deps,
  include_directories: [public_inc, private_inc],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
gracewell_shared_dep = declare_dependency(
  link_with: gracewell_shared,
  include_directories: [public_inc, private_inc],
  dependencies: library_deps,
)

version_script = files('gracewell.map')
library_link_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'gracewell.map',
  '-Wl,-Bsymbolic-functions',
  # Types, signal handlers and threads of the library outlast a dlclose().
  '-Wl,-z,nodelete',
]

libgracewell = library('gracewell-' + api_version, library_sources, enum_types,
  c_args: [
    '-DG_LOG_DOMAIN="Gracewell"',
    '-fno-plt',
    '-fno-semantic-interposition',
  ],
  dependencies: library_deps,
  include_directories: [public_inc, private_inc],
  gnu_symbol_visibility: 'hidden',
  objects: gracewell_shared.extract_all_objects(recursive: false),
  link_args: library_link_args,
  link_depends: version_script,
  version: '0.1.0',
  install: true,
)

gracewell_dep = declare_dependency(
  sources: enum_types[1],
  link_with: libgracewell,
  include_directories: public_inc,
  dependencies: gio_dep,
)
meson.override_dependency('gracewell-' + api_version, gracewell_dep)

# For unit tests and fuzzers, which call hidden functions.
gracewell_private_dep = declare_dependency(
  sources: enum_types[1],
  link_with: static_library('gracewell-private',
    objects: libgracewell.extract_all_objects(recursive: true),
    build_by_default: false,
  ),
  include_directories: [public_inc, private_inc],
  dependencies: library_deps,
)

pkgconfig.generate(libgracewell,
  name: 'Gracewell',
  description: 'Start, stop and restart a GLib service correctly under systemd',
  filebase: 'gracewell-' + api_version,
  subdirs: header_subdir,
  requires: gio_dep,
)

if soup_dep.found()
  subdir('soup')
endif

subdir('bindings')

if json_dep.found()
  subdir('cli')
endif

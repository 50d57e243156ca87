# The scanner loads the shared library into a program of its own, as the bindings later do.
is_instrumented = get_option('b_sanitize') != 'none' or get_option('fuzz')
introspection = get_option('introspection').require(get_option('default_library') != 'static',
  error_message: 'Introspection needs a shared library',
).disable_auto_if(is_instrumented or not meson.can_run_host_binaries())

gir_dep = dependency('gobject-introspection-1.0', required: introspection)
vapi = get_option('vapi').require(gir_dep.found(),
  error_message: 'The Vala bindings are made from the introspection data',
)
vapigen = find_program('vapigen', required: vapi)

# Namespace: its GIR file.
girs = {}
typelibs = []
if not gir_dep.found()
  subdir_done()
endif

gir_settings = {
  'nsversion': api_version,
  'extra_args': ['--quiet', '--warn-all'],
  'fatal_warnings': get_option('werror'),
  'install': true,
}

gracewell_gir = gnome.generate_gir(libgracewell,
  sources: [public_headers, enum_types[1], library_sources],
  namespace: 'Gracewell',
  identifier_prefix: 'Gracewell',
  symbol_prefix: 'gracewell',
  header: 'gracewell.h',
  export_packages: 'gracewell-' + api_version,
  includes: 'Gio-2.0',
  kwargs: gir_settings,
)
girs += {'Gracewell': gracewell_gir[0]}
typelibs += gracewell_gir[1]

if soup_dep.found()
  gracewell_soup_gir = gnome.generate_gir(libgracewell_soup,
    sources: [soup_headers, soup_sources],
    namespace: 'GracewellSoup',
    identifier_prefix: 'GracewellSoup',
    symbol_prefix: 'gracewell_soup',
    header: 'gracewell-soup.h',
    export_packages: 'gracewell-soup-' + api_version,
    includes: [gracewell_gir[0], 'Soup-3.0'],
    dependencies: gracewell_dep,
    kwargs: gir_settings,
  )
  girs += {'GracewellSoup': gracewell_soup_gir[0]}
  typelibs += gracewell_soup_gir[1]
endif

# For /usr/local on Debian, Meson 1.0 chooses a folder that Python does not search. So a folder under
# the prefix that Python does search comes first, unless the builder has named one.
bindings_python = import('python').find_installation()
python_dir = bindings_python.get_install_dir(pure: true)
if get_option('python.purelibdir') == ''
  python_dir = run_command(bindings_python, '-c',
    'import site, sys; print([*(d for d in site.getsitepackages() if d.startswith(sys.argv[1])), sys.argv[2]][0])',
    get_option('prefix') / 'lib', python_dir,
    check: true,
  ).stdout().strip()
endif

# PyGObject and GJS load these with the typelib. Each looks for its own in a folder of this shape.
install_data('gi/overrides/Gracewell.py',
  install_dir: python_dir / 'gi/overrides',
  install_tag: 'typelib',
)
install_data('gjs-1.0/overrides/Gracewell.js',
  install_dir: get_option('datadir') / 'gjs-1.0/overrides',
  install_tag: 'typelib',
)
meson.add_devenv({
    'PYTHONPATH': meson.current_source_dir(),
    'GJS_PATH': meson.current_source_dir() / 'gjs-1.0',
  },
  method: 'prepend',
)

if not vapigen.found()
  subdir_done()
endif

# A parent project that is written in Vala takes these with get_variable().
gracewell_vapi = gnome.generate_vapi('gracewell-' + api_version,
  sources: gracewell_gir[0],
  packages: 'gio-2.0',
  install: true,
)

if soup_dep.found()
  gracewell_soup_vapi = gnome.generate_vapi('gracewell-soup-' + api_version,
    sources: gracewell_soup_gir[0],
    packages: [gracewell_vapi, 'gio-2.0', 'libsoup-3.0'],
    install: true,
  )
endif

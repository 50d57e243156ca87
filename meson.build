project('gracewell', 'c',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  # gnu2x is C23, under the name that Meson before 1.4 knows.
  default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized'],
)

gnome = import('gnome')
pkgconfig = import('pkgconfig')
cc = meson.get_compiler('c')

oldest_compilers = {'gcc': '16', 'clang': '22'}
if cc.version().version_compare('<' + oldest_compilers.get(cc.get_id(), '0'))
  error('Gracewell needs GCC 16 or Clang 22, and this is @0@ @1@. Name another with CC.'.format(
    cc.get_id(), cc.version()))
endif

api_version = '1'

# Installed programs find the libraries in any prefix. Distributions want no run path.
install_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  cc.get_supported_arguments(
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wwrite-strings',
  ),
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

gio_dep = dependency('gio-2.0', version: '>= 2.74')
gio_unix_dep = dependency('gio-unix-2.0', version: '>= 2.74')
systemd_dep = dependency('libsystemd', version: '>= 252')
threads_dep = dependency('threads')
soup_dep = dependency('libsoup-3.0', version: '>= 3.2', required: get_option('soup'))
json_dep = dependency('json-glib-1.0', version: '>= 1.6', required: get_option('cli'))

subdir('src')
subdir('docs/reference')

# A parent project has no use for the examples, and must not install their units.
if get_option('examples') and not meson.is_subproject()
  subdir('examples')
  subdir('units')
  subdir('tests')
endif

docs = get_option('docs').require(gir_dep.found(),
  error_message: 'The reference is made from the introspection data',
).disable_auto_if(meson.is_subproject())
gi_docgen = find_program('gi-docgen', required: docs)

references = []
if not gi_docgen.found()
  subdir_done()
endif

foreach namespace, gir : girs
  name = {'Gracewell': 'gracewell', 'GracewellSoup': 'gracewell-soup'}[namespace]
  config = configure_file(
    input: name + '.toml.in',
    output: name + '.toml',
    configuration: {'version': meson.project_version()},
  )

  references += custom_target(name + '-reference',
    input: [config, gir],
    output: name + '-' + api_version,
    depfile: name + '.d',
    command: [
      find_program('generate.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@',
      namespace == 'Gracewell' ? ['--pages', meson.project_source_root() / 'docs'] : [],
      '--', gi_docgen, 'generate', '--quiet', get_option('werror') ? ['--fatal-warnings'] : [],
    ],
    install: true,
    install_dir: get_option('datadir') / 'doc',
    install_tag: 'doc',
  )
endforeach

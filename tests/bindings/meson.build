if not gir_dep.found()
  subdir_done()
endif

# Class in test_bindings.py: what it needs built.
languages = {'Python': typelibs, 'Gjs': typelibs}

if vapigen.found()
  add_languages('vala', native: false)
  vala_settings = {
    # The C that valac writes is not ours to keep free of warnings, and one of them is an error by default.
    'c_args': ['-w', '-Wno-incompatible-pointer-types'],
    'vala_args': soup_dep.found() ? ['--define=SOUP'] : [],
    'dependencies': [gracewell_dep, gracewell_vapi] +
                    (soup_dep.found() ? [gracewell_soup_dep, gracewell_soup_vapi] : []),
  }
  # Meson loses track of the C that is made from a Vala file in another folder.
  example = import('fs').copyfile('../../examples/ticker.vala')
  languages += {
    'Vala': [
      executable('scenes', 'scenes.vala', kwargs: vala_settings),
      executable('ticker', example, kwargs: vala_settings),
    ],
  }
endif

test('bindings-application', python,
  args: files('test_application.py'),
  depends: typelibs,
  suite: 'bindings',
  kwargs: tap,
)

test('bindings-asyncio', python,
  args: files('test_asyncio.py'),
  depends: typelibs,
  suite: 'bindings',
  kwargs: tap,
)

foreach language, needs : languages
  test('bindings-' + language.to_lower(), python,
    args: [files('test_bindings.py'), language],
    depends: needs,
    suite: 'bindings',
    kwargs: tap,
  )
  test('bindings-upgrades-' + language.to_lower(), python,
    args: [files('test_upgrades.py'), language],
    depends: needs,
    suite: 'bindings',
    kwargs: tap,
  )
endforeach

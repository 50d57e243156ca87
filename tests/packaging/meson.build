foreach name : ['interface', 'install', 'features']
  test('packaging-' + name, python,
    args: [files('test_@0@.py'.format(name))],
    depends: [libgracewell, typelibs, get_variable('libgracewell_soup', [])],
    suite: 'packaging',
    kwargs: tap,
  )
endforeach


# Name: its other sources.
core_unit_tests = {
  'address': [],
  'embedded': [],
  'handover': [],
  'machine': 'sim.c',
  'model': 'sim.c',
  'queue': [],
  'text': [],
}

foreach name, sources : core_unit_tests
  program = executable('test-' + name, 'test-' + name + '.c', sources,
    dependencies: gracewell_private_dep,
  )
  test(name, program, suite: 'unit', kwargs: tap)
endforeach

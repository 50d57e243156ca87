test('docs-pages', python,
  args: files('test_pages.py'),
  depends: [libgracewell, typelibs],
  suite: 'docs',
  kwargs: tap,
)

if references.length() > 0
  test('docs-reference', python,
    args: files('test_reference.py'),
    depends: references,
    suite: 'docs',
    kwargs: tap,
  )
endif

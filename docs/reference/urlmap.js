// Where gi-docgen's pages find the reference of another namespace.
/** @type {[string, string][]} */
globalThis.baseURLs = [
    ['GLib', 'https://docs.gtk.org/glib/'],
    ['GObject', 'https://docs.gtk.org/gobject/'],
    ['Gio', 'https://docs.gtk.org/gio/'],
    ['Soup', 'https://libsoup.gnome.org/libsoup-3.0/'],
    ['Gracewell', '../gracewell-1/'],
];

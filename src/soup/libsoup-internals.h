/* SPDX-License-Identifier: MIT */

#pragma once

#include <libsoup/soup.h>

GIOStream *gw_libsoup_mark_as_https (GIOStream *stream, GTlsConnection *tls);
void gw_libsoup_accept (SoupServer *soup,
                        GIOStream *stream,
                        GSocket *socket,
                        GSocketAddress *local,
                        GSocketAddress *remote);

// SPDX-License-Identifier: MIT

// Go's net/http on a socket unit's listener, which drains with Shutdown at SIGTERM.
package main

import (
	"context"
	"log"
	"net/http"
	"os/signal"
	"syscall"

	"github.com/coreos/go-systemd/activation"
	"github.com/coreos/go-systemd/daemon"
)

func main() {
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) != 1 {
		log.Fatal("expected one listener")
	}

	server := &http.Server{Handler: http.HandlerFunc(work)}
	go server.Serve(listeners[0])
	daemon.SdNotify(false, daemon.SdNotifyReady)
	<-stopping.Done()
	daemon.SdNotify(false, daemon.SdNotifyStopping)
	server.Shutdown(context.Background())
}

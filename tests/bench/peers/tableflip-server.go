// SPDX-License-Identifier: MIT

// Go's net/http, which cloudflare/tableflip upgrades at SIGHUP. It takes the options of
// examples/http-server, and needs NotifyAccess=all.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cloudflare/tableflip"
	"github.com/coreos/go-systemd/daemon"
)

func handleSignals(upgrader *tableflip.Upgrader) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM)
	for received := range signals {
		if received == syscall.SIGTERM {
			upgrader.Stop()
		} else if err := upgrader.Upgrade(); err != nil {
			log.Print(err)
		}
	}
}

func main() {
	address := flag.String("listen", "", "where to listen")
	certificate := flag.String("certificate", "", "a PEM file with certificate and key")
	warmUp := flag.Duration("warm-up", 0, "how long the start takes")
	flag.Parse()

	upgrader, err := tableflip.New(tableflip.Options{})
	if err != nil {
		log.Fatal(err)
	}
	go handleSignals(upgrader)

	listener, err := upgrader.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(*warmUp)

	server := &http.Server{Handler: http.HandlerFunc(work)}
	if *certificate != "" {
		go server.ServeTLS(listener, *certificate, *certificate)
	} else {
		go server.Serve(listener)
	}
	daemon.SdNotify(false, fmt.Sprintf("MAINPID=%d\nREADY=1", os.Getpid()))
	if err := upgrader.Ready(); err != nil {
		log.Fatal(err)
	}

	<-upgrader.Exit()
	server.Shutdown(context.Background())
}

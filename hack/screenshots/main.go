// Command screenshots draws each view of the page with a made-up cluster: light, dark and narrow, and at 5,000 nodes.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/page"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/browser"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/pagetest"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// lossless is the quality at which a screenshot is a PNG.
const lossless = 100

var (
	chromium = flag.String("chromium", "chromium", "the browser")
	dir      = flag.String("dir", ".", "where to put the screenshots")
)

// series is some views of one cluster on one screen.
type series struct {
	name    string
	objects *view.Objects
	screen  browser.Screen
	paths   map[string]string
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if err := os.MkdirAll(*dir, 0o750); err != nil {
		return err
	}
	tab, stop, err := browser.Start(ctx, *chromium)
	if err != nil {
		return err
	}
	defer stop()
	now := time.Now()
	all := map[string]string{
		"overview": "", "line": "line", "teams": "teams", "racks": "racks", "timeline": "timeline",
		"job": "job?uid=" + string(pagetest.UID("long-context")), "node": "node?name=gpu-36",
	}
	for _, s := range []series{
		{"light", pagetest.Busy(now), browser.Light, all},
		{"dark", pagetest.Busy(now), browser.Dark, all},
		{"narrow", pagetest.Busy(now), browser.Narrow, all},
		{"large", pagetest.Large(now, 40), browser.Light, map[string]string{"overview": "", "racks": "racks", "rack": "racks?rack=rack-9", "line": "line", "timeline": "timeline"}},
		{"large-small-racks", pagetest.Large(now, 8), browser.Light, map[string]string{"racks": "racks"}},
	} {
		if err := s.draw(tab); err != nil {
			return fmt.Errorf("draw the series %s: %w", s.name, err)
		}
	}
	return nil
}

func (s series) draw(tab context.Context) error {
	serving, stop := context.WithCancel(tab)
	defer stop()
	server, err := page.Listen(serving, page.Options{Cluster: "https://gpu.example.com"})
	if err != nil {
		return err
	}
	// If this fails, so does the first view.
	go func() { _ = server.Serve(serving, pagetest.NewSource(s.objects)) }()
	if err := s.screen.Show(tab); err != nil {
		return err
	}
	for name, path := range s.paths {
		began := time.Now()
		if err := chromedp.Do(tab, chromedp.Navigate(server.Address()+path)); err != nil {
			return err
		}
		file := filepath.Join(*dir, name+"-"+s.name+".png")
		fmt.Printf("%s loaded in %s\n", file, time.Since(began).Round(time.Millisecond))
		image, err := chromedp.Run(tab, chromedp.FullScreenshot(lossless))
		if err != nil {
			return err
		}
		if err := os.WriteFile(file, image, 0o600); err != nil {
			return err
		}
	}
	return nil
}

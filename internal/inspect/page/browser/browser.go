// Package browser starts Chromium for the page's tests and screenshots. The plugin does not link it.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Start runs a headless browser with a fresh profile, until stop is called. [chromedp.NewContext] opens a tab in it.
// program is a path, or a name on PATH.
func Start(ctx context.Context, program string) (browser context.Context, stop func(), err error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, nil, fmt.Errorf("install Chromium, or set CHROMIUM: %w", err)
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0)}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
		"disable-dev-shm-usage", "disable-extensions", "disable-lcd-text", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(ctx, options...)
	browser, cancel := chromedp.NewContext(allocator)
	stop = func() {
		cancel()
		release()
	}
	if err := chromedp.Do(browser); err != nil {
		stop()
		return nil, nil, fmt.Errorf("start %s: %w", path, err)
	}
	return browser, stop, nil
}

// Screen is what a tab is shown on.
type Screen struct {
	Width, Height int64
	// Scheme is light or dark.
	Scheme string
}

// The screens on which the page has to work.
var (
	Light  = Screen{1280, 720, "light"}
	Dark   = Screen{1280, 720, "dark"}
	Narrow = Screen{375, 667, "light"}
)

// Show puts a tab on the screen.
func (s Screen) Show(tab context.Context) error {
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: s.Scheme}
	if _, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}); err != nil {
		return err
	}
	return chromedp.Do(tab, chromedp.EmulateViewport(s.Width, s.Height))
}

package page_test

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/browser"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// tab is a tab of the browser. Its test fails if it logs anything to the console, asks for anything but the page, or sends a Referer.
type tab struct {
	*env
	ctx  context.Context
	base string

	mu     sync.Mutex
	faults []string
	// mayFail is set once the test has taken the server away. The browser logs each request that fails.
	mayFail bool
}

// newTab watches nothing.
func (e *env) newTab() *tab {
	e.Helper()
	ctx, closeTab := chromedp.NewContext(chromium)
	e.Cleanup(closeTab)
	e.Must(browser.Light.Show(ctx))
	// Tabs that are in the background would otherwise be hidden, and ask for nothing.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	e.Must(err)
	ctx, cancel := context.WithTimeout(ctx, 2*testcluster.Patience)
	e.Cleanup(cancel)
	return &tab{env: e, ctx: ctx}
}

// open shows a view of the page at base.
func (e *env) open(base, view string) *tab {
	e.Helper()
	t := e.newTab()
	t.base = base
	messages := chromedp.Console(t.ctx)
	requests := chromedp.Events(t.ctx, network.RequestWillBeSent)
	go func() {
		for message, err := range messages {
			if err == nil {
				t.noteFault("the console has: " + message.Text)
			}
		}
	}()
	go func() {
		for sent, err := range requests {
			if err == nil {
				t.checkRequest(sent.Request)
			}
		}
	}()
	e.Cleanup(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, fault := range t.faults {
			e.Error(fault)
		}
	})
	t.visit(view)
	return t
}

func (t *tab) checkRequest(request *network.Request) {
	// The browser's own controls have icons in data URLs.
	if !strings.HasPrefix(request.URL, t.base) && !strings.HasPrefix(request.URL, "data:") {
		t.noteFault("it has asked for " + request.URL)
	}
	if referer, _ := request.Headers["Referer"].(string); referer != "" {
		t.noteFault("it has sent the Referer " + referer)
	}
}

func (t *tab) noteFault(fault string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.mayFail || !strings.Contains(fault, "Failed to load resource") {
		t.faults = append(t.faults, fault)
	}
}

func (t *tab) allowFailedRequests() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mayFail = true
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	t.Must(chromedp.Do(t.ctx, steps...))
}

func (t *tab) visit(view string) {
	t.Helper()
	t.do(chromedp.Navigate(t.base + view))
}

func (t *tab) run(script string) {
	t.Helper()
	t.do(chromedp.Evaluate[chromedp.Void](script))
}

// awaitValue waits until an expression of JavaScript, as a string, matches the pattern.
func (t *tab) awaitValue(expression, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	t.Eventually(func() error {
		value, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+expression+")", chromedp.EvalAwaitPromise))
		if err == nil && !wanted.MatchString(value) {
			return fmt.Errorf("%s is %q, and should match %q", expression, value, pattern)
		}
		return err
	})
}

func (t *tab) holds(condition string) {
	t.Helper()
	t.awaitValue(condition, "^true$")
}

// sees waits until the visible text of the first element that matches selector, on one line, matches the pattern.
func (t *tab) sees(selector, pattern string) {
	t.Helper()
	t.awaitValue(fmt.Sprintf(`document.querySelector(%q).innerText.replace(/\s+/g, " ").trim()`, selector), pattern)
}

func (t *tab) counts(selector string, count int) {
	t.Helper()
	t.awaitValue(fmt.Sprintf(`document.querySelectorAll(%q).length`, selector), fmt.Sprintf("^%d$", count))
}

// isAt waits until the tab has loaded the view.
func (t *tab) isAt(view string) {
	t.Helper()
	t.awaitValue(`document.readyState + " " + location.href`, "^complete "+regexp.QuoteMeta(t.base+view)+"$")
}

// follow opens the link in the content that begins with the text, by the keyboard, and returns the view that it leads to.
func (t *tab) follow(text string) (view string) {
	t.Helper()
	link := fmt.Sprintf(`[...document.querySelectorAll("main a[href]")].find(a => a.innerText.startsWith(%q))`, text)
	t.holds(link + " !== undefined")
	address, err := chromedp.Run(t.ctx, chromedp.Evaluate[string](link+".focus(), document.activeElement.href"))
	t.Must(err)
	t.press(kb.Enter)
	view = strings.TrimPrefix(address, t.base)
	t.isAt(view)
	return view
}

func (t *tab) press(keys string) {
	t.Helper()
	t.do(chromedp.KeyEvent(keys))
}

// pressSlash sends the key as a keyboard does. press would send its character even if the page has taken the key.
func (t *tab) pressSlash() {
	t.Helper()
	_, err := chromedp.Call(t.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	t.Must(err)
}

func (e *env) parse(address string) *url.URL {
	e.Helper()
	parsed, err := url.Parse(address)
	e.Must(err)
	return parsed
}

package page

import (
	"bytes"
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
	"strings"
	"unicode"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// versionHeader has the version of the snapshot that a tab shows. There is no content for it while that is current.
	versionHeader = "Lockstep-Version"
	// instanceHeader has a secret that a tab knows and never sends. By that it can tell this server from a later one on the same port.
	instanceHeader = "Lockstep-Instance"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed templates
	templates embed.FS
)

// site has the views. All are in one directory, so that their links can be relative and need not know the token.
type site struct {
	*http.ServeMux
	snapshots *snapshots
	instance  string
}

func newSite(snapshots *snapshots) *site {
	s := &site{ServeMux: http.NewServeMux(), snapshots: snapshots, instance: rand.Text()}
	s.Handle("/assets/{file}", http.FileServerFS(assets))
	addView(s, "", "overview.html", overviewOf)
	addView(s, "line", "line.html", lineOf)
	addView(s, "job", "job.html", jobOf)
	addView(s, "teams", "teams.html", teamsOf)
	addView(s, "racks", "racks.html", racksOf)
	addView(s, "node", "node.html", nodeOf)
	addView(s, "timeline", "timeline.html", timelineOf)
	return s
}

// document is what a view's template gets.
type document[T any] struct {
	frame
	Content T
}

// addView serves at path what build makes of the current snapshot and the address.
func addView[T any](s *site, path, file string, build func(*snapshot, address) T) {
	layout := template.Must(template.New("frame.html").Funcs(template.FuncMap{"number": number}).
		ParseFS(templates, "templates/frame.html", "templates/parts.html", "templates/"+file))
	pattern := "/" + path
	if path == "" {
		pattern = "/{$}"
	}
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		now := s.snapshots.current()
		w.Header().Set(instanceHeader, s.instance)
		if r.Header.Get(versionHeader) == now.version {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		var html bytes.Buffer
		content := build(now, address{path: path, query: r.URL.Query()})
		if err := layout.Execute(&html, document[T]{frame: frameOf(now, path, s.instance), Content: content}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		// This fails only if the tab has gone.
		_, _ = w.Write(bytes.Map(visible, html.Bytes()))
	})
}

// visible replaces the characters that escaping leaves alone, and with which a name could hide or reorder the text around it.
func visible(r rune) rune {
	if r != '\n' && r != '\t' && (unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)) {
		return unicode.ReplacementChar
	}
	return r
}

// frame is what surrounds every view.
type frame struct {
	Cluster, Instance, Version string
	Tabs                       []choice
	// AsOf is the time of the snapshot, with the zone of all times on the page.
	AsOf string
	// Stale and Leaderless are warnings, and Scope says what the reader cannot see. Each may be empty.
	Stale, Leaderless, Scope string
}

var tabs = []struct{ label, path, detail string }{
	{"Overview", "", ""}, {"Line", "line", "job"}, {"Teams", "teams", "teams"}, {"Racks", "racks", "node"}, {"Timeline", "timeline", "timeline"},
}

func frameOf(s *snapshot, path, instance string) frame {
	f := frame{Cluster: s.options.Cluster, Instance: instance, Version: s.version, AsOf: s.Now.Format("15:04:05 MST"), Scope: scopeOf(s.Access)}
	for _, tab := range tabs {
		f.Tabs = append(f.Tabs, choice{Label: tab.label, Value: "./" + tab.path, Chosen: path == tab.path || path == tab.detail})
	}
	if s.stale != nil {
		f.Stale = "since " + view.Moment(s.stale.Since, s.Now) + ": " + strings.TrimSuffix(s.stale.Cause, ".")
	} else {
		f.Leaderless = s.Status().Leaderless.Warning()
	}
	return f
}

// shownResources are those that a reader would miss, by what the page calls them.
var shownResources = map[string]string{
	"ganggroups": "GangGroups", "nodereservations": "NodeReservations", "nodes": "nodes", "pods": "pods", "teams": "Teams",
	"resourceclaims": "ResourceClaims", "resourceslices": "ResourceSlices",
}

func scopeOf(access view.Access) string {
	var sentences, denied []string
	switch {
	case access.Narrowed:
		sentences = append(sentences, "You see the jobs of namespace "+access.Namespace+" and the totals of the whole cluster. You may not list the jobs of all namespaces.")
	case access.Namespace != "":
		sentences = append(sentences, "You see the jobs of namespace "+access.Namespace+" and the totals of the whole cluster.")
	}
	for _, resource := range access.Denied {
		if name := shownResources[resource]; name != "" {
			denied = append(denied, name)
		}
	}
	if len(denied) > 0 {
		sentences = append(sentences, "Your rights leave out "+view.Listed(denied)+".")
	}
	return strings.Join(sentences, " ")
}

package api_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNodeReservationValidation(t *testing.T) {
	const (
		start = "start: '2027-01-05T08:00:00Z'"
		all   = "nodeSelector: {}, "
	)
	rules := []rule{
		{all + start, ""},
		{start, "spec.nodeSelector: Required"},
		{"nodeSelector: null, " + start, "spec.nodeSelector: Required"},
		{"nodeSelector: {}", "spec.start: Required"},
		{all + start + ", end: '2027-01-05T08:00:01Z'", ""},
		{all + start + ", end: '2027-01-05T04:00:00-05:00'", ""},
		{all + start + ", end: '2027-01-05T08:00:00Z'", "spec.end: Invalid value: end must be after start"},
		{all + start + ", end: '2027-01-05T09:00:00+02:00'", "spec.end: Invalid value: end must be after start"},
		{all + "start: '2027-01-05'", "spec.start"},
		{all + "start: '2027-01-05 08:00:00'", "spec.start"},
		{all + "start: '2027-01-05t08:00:00z'", "spec.start"},
		{all + "start: '2027-02-30T08:00:00Z'", "spec.start"},
		{all + "start: '2027-01-05T24:00:00Z'", "spec.start"},
		{all + start + ", drainSeconds: 0", ""},
		{all + start + ", drainSeconds: -1", "spec.drainSeconds"},
		{all + start + ", namespaces: [a, a]", "spec.namespaces[1]"},
		{all + start + ", namespaces: ['team-*']", "spec.namespaces[0]"},
	}
	for _, r := range []rule{
		{"matchLabels: {example.com/rack: r7}", ""},
		{"matchLabels: {}", "for every node, write nodeSelector: {}"},
		{"matchLabels: {rack: null}", "for every node, write nodeSelector: {}"},
		{"matchExpressions: []", "for every node, write nodeSelector: {}"},
		{"matchLabels: {'no key': a}", "spec.nodeSelector.matchLabels: Invalid value: each key"},
		{"matchLabels: {rack: 'r 7'}", "spec.nodeSelector.matchLabels.rack"},
		{"matchExpressions: [{key: a, operator: In, values: [" + numbered(5000, "n%d") + "]}, {key: b, operator: Exists}]", ""},
		{"matchExpressions: [{key: a, operator: In}]", "In and NotIn need values"},
		{"matchExpressions: [{key: a, operator: Exists, values: [b]}]", "Exists and DoesNotExist take none"},
		{"matchExpressions: [{key: a, operator: Gt, values: ['1']}]", "spec.nodeSelector.matchExpressions[0].operator"},
		{"matchExpressions: [{key: 'a b', operator: Exists}]", "must be a label key"},
	} {
		rules = append(rules, rule{"nodeSelector: {" + r.spec + "}, " + start, r.field})
	}
	newEnv(t, cluster).expectRules("NodeReservation", rules)
}

// expectRules tries each spec on one of our cluster-scoped kinds.
func (e *env) expectRules(kind string, rules []rule) {
	e.Helper()
	for _, r := range rules {
		object := e.parse("object", "apiVersion: lockstep-scheduler.io/v1alpha1\nkind: "+kind+"\nspec: {"+r.spec+"}")
		err := e.Cluster.Create(e.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
		if r.field == "" && err != nil {
			e.Errorf("%.200s\nis refused: %.500v", r.spec, err)
		}
		if r.field != "" && (!apierrors.IsInvalid(err) || !strings.Contains(err.Error(), r.field)) {
			e.Errorf("%.200s\nshould be refused for %s, got %.500v", r.spec, r.field, err)
		}
	}
}

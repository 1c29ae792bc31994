package placement

import (
	"testing"
)

func TestAPlanStaysWithinTheLimitsOfItsRequest(t *testing.T) {
	c := newCluster(t)
	c.fill("low", 3)
	request := needs(c.members("job", 2, 1, high))
	_, failure := c.decide(request)
	expect(t, "victims within the default limits", bySet(failure.Victims), "low:2")

	limits := request.Budget.Limits()
	limits.NodeCosts = 1
	limits.NodeCostsPerItem = 0
	request.Budget.Custom = &limits
	_, failure = c.decide(request)
	expect(t, "victims if only one node may be costed", bySet(failure.Victims), "")
}

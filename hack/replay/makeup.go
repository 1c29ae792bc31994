package main

import (
	"math"
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// madeUpLoad is the share of the cluster's GPU time that a made-up trace asks for.
const madeUpLoad = 0.8

// madeUpSizes are the GPUs of made-up jobs, each as often as it is listed. Most jobs are small, and most work is in the large.
var madeUpSizes = []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 8, 8, 8, 16, 32, 64}

// makeUp returns a trace of n jobs that keeps c busy. It depends on its arguments alone.
func makeUp(c cluster, n int, seed uint64) trace {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The trace must be repeatable.
	t := trace{cluster: c, jobs: make([]job, n)}
	var work float64
	for i := range t.jobs {
		j := &t.jobs[i]
		j.namespace = metav1.NamespaceDefault
		size := min(madeUpSizes[random.IntN(len(madeUpSizes))], max(c.gpus()/2, 1))
		j.gpus = min(size, c.gpusPerNode)
		j.pods = size / j.gpus
		// Half of the jobs take less than an hour, and a few take a day.
		j.duration = min(minute+seconds(float64(hour)*math.Exp(1.3*random.NormFloat64())), 2*day)
		// People ask for whole hours, and for up to three times what they need.
		j.limit = (seconds(float64(j.duration)*(1+2*random.Float64()))/hour + 1) * hour
		work += float64(j.size()) * float64(j.duration)
	}
	meanGap := work / (madeUpLoad * float64(c.gpus())) / float64(n)
	var now float64
	for i := range t.jobs {
		t.jobs[i].submit = seconds(now)
		now += meanGap * random.ExpFloat64()
	}
	return t
}

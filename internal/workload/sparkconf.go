package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/quantities"
)

// sparkConf is Spark's own properties.
type sparkConf map[string]string

// conf returns the properties that Spark gets. The operator passes the spec's fields after sparkConf, so they win.
func (s *sparkSpec) conf() sparkConf {
	conf := sparkConf{}
	set := func(key, value string) {
		if value = strings.TrimSpace(value); value != "" {
			conf[key] = value
		}
	}
	setNumber := func(key string, value *int32) {
		if value != nil {
			set(key, fmt.Sprint(*value))
		}
	}
	for key, value := range s.Conf {
		set(key, value)
	}
	e := &s.Executor
	setNumber("spark.executor.instances", e.Instances)
	setNumber("spark.executor.cores", e.Cores)
	set("spark.kubernetes.executor.request.cores", e.CoreRequest)
	set("spark.executor.memory", e.Memory)
	set("spark.executor.memoryOverhead", e.MemoryOverhead)
	if s.DynamicAllocation.Enabled {
		set("spark.dynamicAllocation.enabled", "true")
		setNumber("spark.dynamicAllocation.minExecutors", s.DynamicAllocation.MinExecutors)
	}
	// This one alone is passed before sparkConf.
	set("spark.kubernetes.memoryOverheadFactor", cmp.Or(conf["spark.kubernetes.memoryOverheadFactor"], s.OverheadFactor))
	return conf
}

func (c sparkConf) isOn(key string) bool { return strings.EqualFold(c[key], "true") }

// under returns the properties that begin with prefix, without it.
func (c sparkConf) under(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range c {
		if rest, matches := strings.CutPrefix(key, prefix); matches {
			found[rest] = value
		}
	}
	return found
}

func (c sparkConf) count(key, absent string) (int32, error) {
	n, err := strconv.ParseUint(cmp.Or(c[key], absent), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s %q is no count", key, c[key])
	}
	return int32(n), nil
}

// executors returns how many executors the application keeps at least.
func (c sparkConf) executors() (_ int32, dynamic bool, _ error) {
	if c.isOn("spark.dynamicAllocation.enabled") {
		n, err := c.count("spark.dynamicAllocation.minExecutors", "0")
		return n, true, err
	}
	// The default is the operator's.
	n, err := c.count("spark.executor.instances", "1")
	return n, false, err
}

// executorRequests works out what Spark will ask for an executor's own container. language is the application's type.
func (c sparkConf) executorRequests(language string) (quantities.List, error) {
	requests := quantities.List{}
	cpuErr := requests.UnmarshalJSON(fmt.Appendf(nil, `{"cpu": %q}`, cmp.Or(c["spark.kubernetes.executor.request.cores"], c["spark.executor.cores"], "1")))
	memory, memoryErr := c.executorMemory(language)
	requests[corev1.ResourceMemory] = *resource.NewQuantity(memory<<20, resource.BinarySI)
	const resources = "spark.executor.resource."
	var deviceErr error
	for key, vendor := range c.under(resources) {
		if name, isVendor := strings.CutSuffix(key, ".vendor"); isVendor {
			amount, err := c.count(resources+name+".amount", "0")
			if err != nil {
				deviceErr = errors.New(resources + "*.amount must be a count")
			}
			if amount > 0 {
				requests[corev1.ResourceName(vendor+"/"+name)] = *resource.NewQuantity(int64(amount), resource.DecimalSI)
			}
		}
	}
	return requests, errors.Join(cpuErr, memoryErr, deviceErr)
}

// executorMemory is in mebibytes.
func (c sparkConf) executorMemory(language string) (total int64, err error) {
	size := func(key, absent, unit string) int64 {
		n, sizeErr := mebibytes(cmp.Or(c[key], absent), unit)
		if sizeErr != nil {
			err = errors.Join(err, fmt.Errorf("%s %q is no size such as 512m or 4g", key, c[key]))
		}
		return n
	}
	heap := size("spark.executor.memory", "1g", "m")
	// What runs outside the JVM is given more.
	defaultFactor := "0.1"
	if language == "Python" || language == "R" {
		defaultFactor = "0.4"
	}
	factorText := cmp.Or(c["spark.executor.memoryOverheadFactor"], c["spark.kubernetes.memoryOverheadFactor"], defaultFactor)
	factor, factorErr := strconv.ParseFloat(factorText, 64)
	if valid := factorErr == nil && factor >= 0 && factor <= maxMebibytes; !valid {
		return 0, fmt.Errorf("memoryOverheadFactor %q is no factor such as 0.1", factorText)
	}
	overhead := max(int64(min(factor*float64(heap), maxMebibytes)), size("spark.executor.minMemoryOverhead", "384m", "m"))
	total = heap + size("spark.executor.memoryOverhead", fmt.Sprint(overhead), "m")
	if language == "Python" {
		total += size("spark.executor.pyspark.memory", "0", "m")
	}
	if c.isOn("spark.memory.offHeap.enabled") {
		total += size("spark.memory.offHeap.size", "0", "b")
	}
	return total, err
}

// maxMebibytes is far beyond any node, and keeps the number of bytes from overflowing.
const maxMebibytes = 1 << 39

var jvmSize = regexp.MustCompile(`^(\d{1,18})(b|[kmgtp]b?)?$`)

// mebibytes reads a size as Spark writes it, such as 512m or 4g. unit is that of a size without one.
func mebibytes(size, unit string) (int64, error) {
	parts := jvmSize.FindStringSubmatch(strings.ToLower(size))
	if parts == nil {
		return 0, strconv.ErrSyntax
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	power := strings.IndexByte("bkmgtp", cmp.Or(parts[2], unit)[0])
	return int64(min(n*float64(int64(1)<<(10*power))/(1<<20), maxMebibytes)), err
}

package gang

import (
	"math"
	"strconv"
	"strings"
)

const (
	// ReasonPodGroupNotFound is the reason of members whose PodGroup does not exist.
	ReasonPodGroupNotFound = "PodGroupNotFound"
	// ReasonSurplusWaits is that of members which wait for their group's minMember to be raised.
	ReasonSurplusWaits = "SurplusWaits"
)

// Diagnosis is a reason, for programs, and a message, for people.
type Diagnosis struct {
	Reason, Message string
}

// Counted returns a count with its noun, such as "1 member" or "2 members". The noun is given in the singular, and takes an s.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// AfterColon returns a detail as the end of a sentence, or nothing if there is none.
func AfterColon(detail string) string {
	if detail == "" {
		return ""
	}
	return ": " + detail
}

// APICount returns a count in the type that the API has for it.
func APICount(n int) int32 { return int32(min(n, math.MaxInt32)) } //nolint:gosec // It is bounded here.

// maxMessageBytes is the most that the note of an Event may have. Conditions keep to it as well.
const maxMessageBytes = 1024

// Truncate cuts a message down to what the API server accepts.
func Truncate(message string) string { return TruncateTo(message, maxMessageBytes) }

// TruncateTo cuts a message down to so many bytes, between two characters.
func TruncateTo(message string, bytes int) string {
	const ellipsis = "..."
	if len(message) <= bytes {
		return message
	}
	return strings.ToValidUTF8(message[:bytes-len(ellipsis)], "") + ellipsis
}

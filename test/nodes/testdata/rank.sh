# One rank of an Indexed Job. It ends only once it has reached every rank, and every rank has reached it.
set -eu
touch /tmp/heard
nc -ll -p 7000 -e sh -c 'read -r rank; echo "$rank" >>/tmp/heard' &
for peer in $(seq 0 $((WORLD_SIZE - 1))); do
	until echo "$JOB_COMPLETION_INDEX" | nc -w 5 "$JOB-$peer.$JOB" 7000 2>/dev/null; do
		sleep 1
	done
done
until [ "$(sort -u /tmp/heard | wc -l)" -eq "$WORLD_SIZE" ]; do
	sleep 1
done
echo "met $(sort -u /tmp/heard | xargs)"
echo "$GPUS"

#!/bin/sh
# Times predict on 6 and 60 minutes of 720p at 30 fps, and ffmpeg on only decoding the hour.
# Needs ffmpeg and GNU time.
#
# sh measure/long_video.sh MODEL GRID/videos DIR
set -eu
mkdir -p "$3"
for video in $(find "$(realpath "$2")" -name '*.mp4' | sort | head -20); do
    echo "file '$video'"
done >"$3/list.txt"
ffmpeg -v error -y -f concat -safe 0 -i "$3/list.txt" -vf scale=1280:720,fps=30 \
    -c:v libx264 -preset veryfast "$3/minute.mp4"
for minutes in 6 60; do
    ffmpeg -v error -y -stream_loop $((minutes - 1)) -i "$3/minute.mp4" -c copy "$3/$minutes.mp4"
    rm -rf "$3/found$minutes"
    env time -f "predict, $minutes minutes: %e s, %M KB" vidspan predict "$1" "$3/$minutes.mp4" \
        --timeline "$3/found$minutes/timeline.csv" --segments "$3/found$minutes/segments.csv"
done
env time -f "ffmpeg, 60 minutes: %e s" ffmpeg -v error -i "$3/60.mp4" -f null -

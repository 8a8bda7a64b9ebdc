-- Runs once for each day, on all channels of that day and the two before it.
select sum(hits) filter (day = $day) as hits, sum(hits) as three_day_hits from human_visits

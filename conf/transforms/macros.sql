-- Money is decimal, so that sums are exact.
create macro money(dollars) as cast(dollars as decimal(12, 2));

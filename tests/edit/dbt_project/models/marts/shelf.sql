with books as (select * from {{ ref('books') }} where in_print),
everything as (select count(*) as titles from {{ ref('books') }})
select books.*, titles from books, everything

{% macro euros(cents) %}round(({{ cents }}) / 100, 2){% endmacro %}

{% test not_negative(model, column_name) %}
select * from {{ model }} where {{ column_name }} < 0
{% endtest %}

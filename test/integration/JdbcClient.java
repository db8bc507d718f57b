import java.sql.*;
import java.util.*;

/** Does what a BI tool does, and prints each row that it gets as a line of tab-separated values after a label. */
public class JdbcClient {
    static Connection connection;

    /** Arguments: the URL, a query with a date and a number as parameters, a query of many rows, and a slow query. */
    public static void main(String[] arguments) throws Exception {
        connection = DriverManager.getConnection(arguments[0], "reader", System.getenv("PASSWORD"));
        connection.setReadOnly(true);
        printCatalog();
        printPrepared(arguments[1]);
        printFetched(arguments[2]);
        printCancelled(arguments[3]);
    }

    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            List<String> line = new ArrayList<>(List.of(label));
            for (String column : columns)
                line.add(String.valueOf(rows.getObject(column)));
            System.out.println(String.join("\t", line));
        }
    }

    static void printCatalog() throws SQLException {
        DatabaseMetaData catalog = connection.getMetaData();
        String[] kinds = {"TABLE", "PARTITIONED TABLE", "VIEW"};
        print("table", catalog.getTables(null, "public", "%", kinds), "TABLE_NAME", "TABLE_TYPE");
        ResultSet columns = catalog.getColumns(null, "public", "%", "%");
        while (columns.next())
            System.out.println(String.join("\t", "column", columns.getString("TABLE_NAME"), columns.getString("COLUMN_NAME"),
                    JDBCType.valueOf(columns.getInt("DATA_TYPE")).getName(), columns.getString("COLUMN_SIZE")));
    }

    /** The driver prepares a statement on the server at its fifth use, and the server may plan it once at its sixth. */
    static void printPrepared(String query) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(query);
        for (int use = 0; use < 14; use++) {
            statement.setObject(1, java.time.LocalDate.of(2024, 9, 1 + use % 2));
            statement.setInt(2, use);
            print("prepared", statement.executeQuery(), "lines", "net");
        }
        print("statements", connection.createStatement().executeQuery(
                "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%AS net%'"), "count");
    }

    static void printFetched(String query) throws SQLException {
        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.setFetchSize(100);
        ResultSet rows = statement.executeQuery(query);
        print("cursors", connection.createStatement().executeQuery("SELECT count(*) FROM pg_cursors WHERE name <> ''"), "count");
        print("fetched", rows, "record_id", "line_number", "line_net_amount", "invoice_date");
        connection.setAutoCommit(true);
    }

    static void printCancelled(String query) throws SQLException {
        Statement statement = connection.createStatement();
        Timer timer = new Timer(true);
        // A cancel before the query has begun does nothing.
        timer.schedule(new TimerTask() {
            public void run() {
                try {
                    statement.cancel();
                } catch (SQLException error) {
                    throw new IllegalStateException(error);
                }
            }
        }, 300, 1000);
        try {
            statement.executeQuery(query);
        } catch (SQLException error) {
            System.out.println("cancelled\t" + error.getSQLState());
        }
        timer.cancel();
        print("afterwards", connection.createStatement().executeQuery("SELECT pg_is_in_recovery() AS standby"), "standby");
    }
}
